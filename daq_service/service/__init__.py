"""The service process: its start and end, its supervision of acquisition, and its status."""
