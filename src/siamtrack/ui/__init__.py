"""The annotation page: a server on loopback, with a project, a tracking thread and a frame cache for each video."""
