"""Many small boxes at once, each with a value that is smooth in its arguments and that value's gradient."""
