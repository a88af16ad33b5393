"""Numbers, quantities and dates as people write them in English and German. Nothing here guesses."""
