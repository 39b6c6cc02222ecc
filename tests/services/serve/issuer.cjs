// issuer.cjs SECRET PORT: an OAuth issuer on loopback, whose access tokens are JWTs for the resource that is asked for.
const { Provider } = require("oidc-provider");

const [secret, port] = process.argv.slice(2);
const client = (name, suffix = "") => ({
  client_id: name,
  client_secret: secret + suffix,
  grant_types: ["client_credentials"],
  redirect_uris: [],
  response_types: [],
});

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [client("acme"), client("globex"), client("odd", " :+%")],
  extraTokenClaims: (_context, token) => ({ tenant: token.clientId }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      defaultResource: () => "https://api.test",
      getResourceServerInfo: (_context, resource) => ({
        scope: "read write",
        audience: resource,
        accessTokenFormat: "jwt",
        // So that a test can have one that has expired.
        accessTokenTTL: resource.endsWith("/brief") ? 1 : 600,
      }),
    },
  },
});
provider.listen(Number(port), "127.0.0.1");
