"""`compare`: which corpus teaches a small language model more about some evaluation text."""
