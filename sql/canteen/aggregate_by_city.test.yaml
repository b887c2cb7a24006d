each city gets its orders and revenue:
  given:
    validate:
      - [city, amount]
      - [Pune, 240]
      - [Pune, 80]
      - [Kochi, 160]
  expect:
    - [city, orders, revenue]
    - [Pune, 2, 320]
    - [Kochi, 1, 160]

other days are left out:
  date: 2026-10-16
  given:
    validate:
      - { city: Pune, amount: 240 }
      - { city: Pune, amount: 999, run_date: 2026-10-15 }
  expect:
    - { city: Pune, orders: 1, revenue: 240 }
