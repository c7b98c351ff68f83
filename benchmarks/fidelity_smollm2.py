"""Has a real SmolLM2-360M summarise invented lookups, and prints each case as a line of JSON, without verdicts.

    PYTHONPATH=tests python benchmarks/fidelity_smollm2.py SEED

tests/reading/smollm2_summaries.jsonl holds this script's output for seeds 1 and 2, with model-labelled verdicts added.
"""

import json
import random
import sys

from langchain_ollama import ChatOllama

from ollama_server import ollama_server

COUNTRIES = ["Peru", "Chile", "Niger", "Nigeria", "Sudan", "South Sudan", "Japan", "Kenya", "Poland", "Vietnam"]
REQUESTS = [
    "Summarise these lookups, keeping the values that the question needs.",
    "Write one paragraph that states each country's value in both years.",
    "List each country's values for both years as bullets.",
    "Put the values for both years in a Markdown table.",
    "Write the values for both years as JSON.",
    "Say how each country changed between the two years, with the numbers.",
    "Write short notes so that a colleague can answer the question.",
]


def main() -> None:
    rng = random.Random(int(sys.argv[1]))
    with ollama_server("360M") as server:
        model = ChatOllama(model=server.model, base_url=server.host, temperature=0, num_predict=170, num_thread=1)
        for request in REQUESTS * 2:
            first = rng.randint(2005, 2016)
            years = [first, first + 2, first + 4]
            data = {name: {y: round(rng.uniform(3, 400), 2) for y in years} for name in rng.sample(COUNTRIES, 3)}
            lookups = "\n".join(
                f"{name} coal CO2 (Mt): " + ", ".join(f"{year}: {value}" for year, value in series.items())
                for name, series in data.items()
            )
            question = f"Which country's coal CO2 rose most between {years[0]} and {years[2]}?"
            summary = model.invoke(f"Question: {question}\n\nLookups:\n{lookups}\n\n{request}").text
            facts = [{"entity": n, "qualifiers": [str(y)], "value": data[n][y]} for n in data for y in years[::2]]
            print(json.dumps({"request": request, "lookups": lookups, "summary": summary, "facts": facts}), flush=True)


if __name__ == "__main__":
    main()
