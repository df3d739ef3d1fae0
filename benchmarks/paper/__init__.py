"""The experiments of Beauxis-Aussalet and Hardman (2017)."""
