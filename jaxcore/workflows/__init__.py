"""What each command does, as a public function whose keywords are the command's flags."""
