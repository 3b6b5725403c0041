"""What both servers share: listening, errors, logs, telemetry and file formats."""
