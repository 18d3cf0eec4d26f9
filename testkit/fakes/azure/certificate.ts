import { generateKeyPairSync, sign } from "node:crypto";

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const { length } = body;
  const size =
    length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const hex = (text: string): Buffer => Buffer.from(text, "hex");
const sequence = (...parts: Buffer[]): Buffer => der(0x30, ...parts);
const oid = (text: string): Buffer => der(0x06, hex(text));

/**
 * A certificate for 127.0.0.1 that is its own authority. It is made afresh, so that no private key
 * is checked in.
 */
export function loopbackCertificate(): { cert: string; key: string } {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const ecdsaWithSha256 = sequence(oid("2a8648ce3d040302"));
  const commonName = sequence(
    der(0x31, sequence(oid("550403"), der(0x0c, Buffer.from("Fake Azure")))),
  );
  const isAuthority = sequence(oid("551d13"), der(0x04, sequence(der(0x01, hex("ff")))));
  const loopbackAddress = sequence(oid("551d11"), der(0x04, sequence(der(0x87, hex("7f000001")))));
  const body = sequence(
    der(0xa0, der(0x02, hex("02"))),
    der(0x02, hex("01")),
    ecdsaWithSha256,
    commonName,
    sequence(der(0x17, Buffer.from("200101000000Z")), der(0x17, Buffer.from("491231000000Z"))),
    commonName,
    publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, sequence(isAuthority, loopbackAddress)),
  );
  const signed = sequence(
    body,
    ecdsaWithSha256,
    der(0x03, hex("00"), sign("sha256", body, privateKey)),
  );
  const lines = signed.toString("base64").replace(/.{1,64}/g, "$&\n");
  return {
    cert: `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`,
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}
