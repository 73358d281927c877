global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [../monitoring/alerts.yml]

scrape_configs:
  # A site's name gives the address of each of its processes, however it is scaled.
  - job_name: insitu-site
    dns_sd_configs:
      - {names: [europe, america, asia], type: A, port: 7470, refresh_interval: 10s}
  - job_name: insitu-control
    static_configs:
      - targets: ["control:7470"]
