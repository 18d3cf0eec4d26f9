import ipaddr from "ipaddr.js";

/** The block as EC2 stores it, without host bits, or undefined if the text is no IPv4 block. */
export function ipv4Block(text: string): string | undefined {
  if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(text)) return undefined;
  return `${ipaddr.IPv4.networkAddressFromCIDR(text).toString()}/${prefixLength(text)}`;
}

export function ipv6Block(text: string): string | undefined {
  if (!ipaddr.IPv6.isValidCIDR(text)) return undefined;
  return `${ipaddr.IPv6.networkAddressFromCIDR(text).toRFC5952String()}/${prefixLength(text)}`;
}

export function prefixLength(block: string): number {
  return Number(block.slice(block.indexOf("/") + 1));
}

function firstAddress(block: string): number {
  return block.split(/[./]/, 4).reduce((sum, octet) => sum * 256 + Number(octet), 0);
}

/** This and the functions below take IPv4 blocks without host bits. */
export function contains(outer: string, inner: string): boolean {
  const offset = firstAddress(inner) - firstAddress(outer);
  return (
    prefixLength(outer) <= prefixLength(inner) &&
    offset >= 0 &&
    offset < 2 ** (32 - prefixLength(outer))
  );
}

export function overlap(a: string, b: string): boolean {
  return contains(a, b) || contains(b, a);
}

export function byAddress(a: string, b: string): number {
  return firstAddress(a) - firstAddress(b);
}

export function privateRange(block: string): string | undefined {
  return ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"].find((range) => contains(range, block));
}
