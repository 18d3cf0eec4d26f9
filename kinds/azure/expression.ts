export type Expression =
  | { kind: "literal"; value: string | number }
  /** The name is in lower case, with its namespace if the template defines the function. */
  | { kind: "call"; name: string; args: Expression[] }
  | { kind: "member"; of: Expression; key: Expression };

const TOKEN = /'(?:[^']|'')*'|-?\d+|[\p{L}\p{N}_$]+|\S/gu;

/** Parses the text between an ARM expression's square brackets. Undefined if it is malformed. */
export function parseExpression(text: string): Expression | undefined {
  const tokens = (text.match(TOKEN) ?? []).toReversed();
  const take = (token: string): boolean => tokens.at(-1) === token && tokens.pop() !== undefined;

  function next(): string {
    const token = tokens.pop();
    if (token === undefined) throw new SyntaxError("The expression ends early");
    return token;
  }

  function expect(token: string): void {
    if (next() !== token) throw new SyntaxError(`${token} is missing`);
  }

  function operand(): Expression {
    const token = next();
    if (token.startsWith("'"))
      return { kind: "literal", value: token.slice(1, -1).replaceAll("''", "'") };
    if (/^-?\d+$/.test(token)) return { kind: "literal", value: Number(token) };
    const name = take(".") ? `${token}.${next()}` : token;
    const args: Expression[] = [];
    expect("(");
    while (!take(")")) {
      args.push(expression());
      take(",");
    }
    return { kind: "call", name: name.toLowerCase(), args };
  }

  function expression(): Expression {
    let result = operand();
    for (;;) {
      if (take("."))
        result = { kind: "member", of: result, key: { kind: "literal", value: next() } };
      else if (take("[")) {
        result = { kind: "member", of: result, key: expression() };
        expect("]");
      } else return result;
    }
  }

  try {
    const parsed = expression();
    return tokens.length === 0 ? parsed : undefined;
  } catch {
    return undefined;
  }
}
