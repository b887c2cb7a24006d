an order is priced from the menu:
  given:
    extract_orders:
      - { order_id: 101, city: Pune, item: thali, quantity: 2 }
    extract_menu:
      - { item: thali, price: 120 }
  expect:
    - { order_id: 101, amount: 240 }

orders that cannot be priced are set aside:
  given:
    extract_orders:
      - [order_id, item, quantity]
      - [101, thali, 2]
      - [102, thali, 0]
      - [103, pizza, 1]
    extract_menu:
      - { item: thali, price: 120 }
  expect:
    - { order_id: 101 }
  rejects:
    - { order_id: 102, reason: positive quantity }
    - { order_id: 103, reason: on the menu }

a day with no good order fails:
  given:
    extract_orders: []
    extract_menu: []
  error: min_rows
