"""Each job as a plain function. The command line, the web routes and users' Python call these."""
