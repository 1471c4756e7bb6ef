"""The per-frame logic: picking a box, online learning, the template update and the lost state."""
