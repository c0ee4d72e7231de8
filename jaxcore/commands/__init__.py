"""What each command does, as functions that `cli` calls with parsed flags."""
