"""Vector stores for other frameworks: `langchain` and `llama_index`, each with its own extra."""
