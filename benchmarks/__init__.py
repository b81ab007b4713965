"""Speed, memory and accuracy. docs/ gives the methods and the figures."""
