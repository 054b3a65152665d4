"""The names in a result folder, which its writer and its reader share. docs/results.md describes the files."""

from dataclasses import fields

from towtank.analysis.jobs import JobResult
from towtank.analysis.pods import PodResult

FORMAT = 1
SCENARIO, PODS, SUMMARY, EVENTS, REPORT = "scenario.yaml", "pods.csv", "summary.json", "events.jsonl", "report.html"
COMPRESSED_EVENTS = f"{EVENTS}.gz"
JOBS = "jobs.csv"
JOB_COLUMNS = [field.name for field in fields(JobResult)]
COLUMNS = [field.name for field in fields(PodResult)]
