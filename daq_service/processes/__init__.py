"""What our processes share: children, sockets, threads, locks, files and systemd."""
