"""What every layer needs: errors, optional extras, file reading and progress."""
