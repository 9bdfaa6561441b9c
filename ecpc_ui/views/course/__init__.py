"""Components shared by the lessons and the course index."""
