CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO orders SELECT i, i * 7919 % 1009, printf('item-%d', i * 104729 % 5003), i % 97 * 1.5 FROM n;
CREATE INDEX by_customer ON orders(customer);
SELECT count(*), sum(total) FROM (SELECT item, sum(price) AS total FROM orders GROUP BY item);
SELECT count(*) FROM orders a JOIN orders b ON a.customer = b.customer WHERE a.id % 5 = 0 AND a.price > b.price;
UPDATE orders SET price = price + 1 WHERE item LIKE '%12%';
DROP TABLE orders;
