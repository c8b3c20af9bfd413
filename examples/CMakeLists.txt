# Each example uses public headers only.
