"""What several kinds of study share."""
