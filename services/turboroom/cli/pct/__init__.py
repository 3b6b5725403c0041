"""The commands of the PCT service and its emulator."""
