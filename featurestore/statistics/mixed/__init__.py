"""Linear and logistic mixed models on arrays. Knows neither formulas nor the store."""
