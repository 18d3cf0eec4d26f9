export function isBicep(location: string): boolean {
  return /\.bicep(param)?$/i.test(location);
}
