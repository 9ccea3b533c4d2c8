"""Linear and generalised mixed models on arrays. Knows neither formulas nor the store."""
