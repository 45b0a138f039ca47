"""The files of flow and mass cytometers."""
