// Usage: node service.js http|http2 HOST. Prints its port. /hash blocks the event loop, and /later only waits.
const { pbkdf2Sync } = require('node:crypto');

const [protocol, host] = process.argv.slice(2);
const server = require(`node:${protocol}`).createServer((request, response) => {
  if (request.url === '/hash')
    for (const end = Date.now() + 200; Date.now() < end;) pbkdf2Sync('word', 'salt', 5000, 32, 'sha256');
  if (request.url === '/later') setTimeout(() => response.end('ok'), 200);
  else response.end('ok');
});
server.listen(0, host, () => console.log(server.address().port));
