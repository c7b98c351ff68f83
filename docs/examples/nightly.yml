# Copy to .github/workflows/ in the repository that holds your agent and nightly.toml.
name: Context check

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# One batch at a time, so that two never share the model server.
concurrency:
  group: rotwatch

jobs:
  nightly:
    # The runner must reach your model: set OLLAMA_HOST below, or use a self-hosted one beside the GPU.
    runs-on: ubuntu-latest
    timeout-minutes: 350
    env:
      OLLAMA_HOST: ${{ vars.OLLAMA_HOST }}
      # The same for every attempt, so that "Re-run jobs" resumes the batch.
      BATCH: night-${{ github.run_number }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install your agent and rotwatch
        run: pip install --requirement requirements.txt

      - name: Restore earlier nights
        uses: actions/cache/restore@v4
        with:
          path: traces
          key: traces-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: traces-

      - name: Run the arms
        # Ends before the job does, which leaves time to gate and save what was finished.
        timeout-minutes: 330
        run: rotwatch run nightly.toml --batch "$BATCH"

      - name: Gate
        if: ${{ !cancelled() }}
        run: >-
          rotwatch check --batch "$BATCH" --max-age 26h
          --junit results/junit.xml --json results/check.json --markdown "$GITHUB_STEP_SUMMARY"

      - name: Write the dashboard
        if: ${{ !cancelled() }}
        run: rotwatch report --batch "$BATCH" --out results/report.html

      - name: Keep the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: rotwatch-${{ github.run_attempt }}
          path: results

      - name: Save the traces
        if: ${{ always() }}
        uses: actions/cache/save@v4
        with:
          path: traces
          key: traces-${{ github.run_id }}-${{ github.run_attempt }}
