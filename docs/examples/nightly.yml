# Copy to .github/workflows/ in the repository that holds your agent and nightly.toml.
name: Context check

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  # Lets the job assume the AWS role, with no stored key.
  id-token: write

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
      STORE: s3://${{ vars.TRACE_BUCKET }}/nightly
      # The same for every attempt, so that "Re-run jobs" resumes the batch.
      BATCH: night-${{ github.run_number }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install your agent and rotwatch[s3]
        run: pip install --requirement requirements.txt

      - name: Reach the bucket
        uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
          # As long as the job. The role's maximum session must allow it.
          role-duration-seconds: 21600

      - name: Run the arms
        # Ends before the job does, which leaves time to gate and save what was finished.
        timeout-minutes: 330
        run: rotwatch run nightly.toml --store "$STORE" --batch "$BATCH"

      - name: Gate
        if: ${{ !cancelled() }}
        run: >-
          rotwatch check --store "$STORE" --batch "$BATCH" --max-age 26h
          --junit results/junit.xml --json results/check.json --markdown "$GITHUB_STEP_SUMMARY"

      - name: Write the dashboard
        if: ${{ !cancelled() }}
        run: rotwatch report --store "$STORE" --batch "$BATCH" --out results/report.html

      - name: Keep the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: rotwatch-${{ github.run_attempt }}
          path: results

      # Sends whatever the runner still holds, such as a run that was cut off, and deletes what earlier packs merged.
      - name: Tidy the bucket
        if: ${{ always() }}
        run: rotwatch pack --store "$STORE"
