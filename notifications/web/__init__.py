"""What all of our routes share: who is asking, how they write, and how they are answered."""
