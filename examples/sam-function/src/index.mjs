export async function handler({ name }) {
  return `Hello, ${name}`;
}
