"""What every part needs: errors, files, wording, validation and shared types."""
