"""What every other package builds on: errors, safe file writing, geometry, masks, settings and process pools."""
