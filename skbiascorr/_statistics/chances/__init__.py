"""Read from the scores which items were labelled more often than others."""
