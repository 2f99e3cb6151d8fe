# A scheduled GitLab job that follows the one which leaves its logs in logs/.
# The runner has reportgen installed and the archive mounted.
# Set REPORTGEN_MAIL_PASSWORD as a masked variable.
report:
  stage: .post
  rules:
    # Also when the benchmarks failed: that is news too.
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  script:
    - reportgen nightly logs/ --config /srv/benchmarks/reportgen.toml --date "$(date +%F)" --meta "commit=$CI_COMMIT_SHORT_SHA" --fail-on-regression
  artifacts:
    when: always
    paths: [report.xlsx]
