"""What a tool run did: its role, its targets, and how it came out."""
