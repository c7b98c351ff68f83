"""Trees of runs or spans: LangSmith, Langfuse, Jaeger, and OpenTelemetry with its dialects."""
