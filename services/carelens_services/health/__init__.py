"""Daily weakness and home results, and mobility assessments."""
