"""The simulated greenhouse behind the demo and the tests. Its data is never evidence of accuracy."""
