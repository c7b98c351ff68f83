"""Records the calls made in a process, from LangChain and from providers' clients, as a trace."""
