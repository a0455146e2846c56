"""What is learnt of a kernel from a sample of the rows, before the machine itself is trained."""
