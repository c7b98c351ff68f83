"""Tells a difference between arms from noise. The rates themselves come from sql/statistics/."""
