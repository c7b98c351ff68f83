"""Trees of runs or spans: LangSmith and OpenTelemetry."""
