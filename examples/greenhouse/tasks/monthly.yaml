description: Mails last month's figures.
schedule: "0 7 1 * *"
timezone: Europe/Amsterdam
start: 2026-10-01
tasks:
  report:
    email: { to: grower@example.com, subject: "Greenhouse {year}-{month}" }
