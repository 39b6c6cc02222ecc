// Signs the claims in the first argument with each algorithm, and prints the public keys and the tokens.
const { constants, generateKeyPairSync, sign } = require("node:crypto");

const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
const pss = { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: constants.RSA_PSS_SALTLEN_DIGEST };
const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

function signed(kid, alg, { publicKey, privateKey }, options = {}) {
  const message = `${encoded({ alg, kid })}.${encoded(JSON.parse(process.argv[2]))}`;
  const hash = alg === "EdDSA" ? null : `sha${alg.slice(2)}`;
  const signature = sign(hash, Buffer.from(message), { key: privateKey, dsaEncoding: "ieee-p1363", ...options });
  return { key: { ...publicKey.export({ format: "jwk" }), kid }, token: `${message}.${signature.toString("base64url")}` };
}

const padded = signed("padded", "RS256", rsa);
padded.key.n = Buffer.concat([Buffer.alloc(1), Buffer.from(padded.key.n, "base64url")]).toString("base64url");

const good = [
  ...["RS256", "RS384", "RS512"].map((alg) => signed(alg, alg, rsa)),
  ...["PS256", "PS384", "PS512"].map((alg) => signed(alg, alg, rsa, pss)),
  signed("ES256", "ES256", generateKeyPairSync("ec", { namedCurve: "P-256" })),
  signed("ES384", "ES384", generateKeyPairSync("ec", { namedCurve: "P-384" })),
  signed("EdDSA", "EdDSA", generateKeyPairSync("ed25519")),
  padded,
];
const bad = [
  signed("short", "RS256", generateKeyPairSync("rsa", { modulusLength: 1024 })),
  signed("other padding", "RS256", rsa, pss),
  signed("other curve", "ES256", generateKeyPairSync("ec", { namedCurve: "P-384" })),
  signed("other family", "ES256", rsa),
];
console.log(JSON.stringify({ good, bad }));
