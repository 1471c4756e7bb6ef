"""The annotation page: a project file, a tracking thread, a frame cache and a server on loopback."""
