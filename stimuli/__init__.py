"""What is seen and heard. Everything here is a pure function or a value, except `renderer`, which draws."""
