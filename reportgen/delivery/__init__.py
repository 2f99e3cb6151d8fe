"""Getting results to people and other tools: mail, exports, pictures and InfluxDB."""
