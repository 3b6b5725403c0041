"""An SST device in software. It stands below the Cython layer, where the kernel would."""
