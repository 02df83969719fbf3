"""What textspar knows about English words and about characters."""
