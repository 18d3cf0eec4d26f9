import { MASK } from "./redact.ts";

// A provider's reason for a failure can quote a secret that this run was never given: one that is
// kept, or one that is being replaced. There is no value to search for, so the reason is shown only
// as far as its words are known not to be secret.

/**
 * Words that providers' messages are made of. Favourite passwords and user names, such as
 * "password" and "admin", are not.
 */
const COMMON_WORDS = new Set(
  `a able about accepted access account action active add added address after again against alarm alias all allow allowed
  allows alphanumeric already also an and another any api application applied are argument arn as ascii assume assumed at attach
  attached attempt attempts attribute authentication authorization authorized availability available aws azure backup bad based
  be because been before begin being belong besides between block both boundary bucket but by bytes call called can canceled
  cancelled cannot capacity certificate change changed changes character characters check checks child cidr circuit class client
  cloudformation cluster code combination complete completed complex complexity condition configuration conflict connect
  connection constraint constraints contact contain container contains could count create created creating creation credentials
  current currently custom data database db declared default defined definition delete deleted deleting deletion denied deny
  dependencies dependency dependent deploy deployed deployment deprecated details detected did different digit digits disabled
  do does domain due duplicate during each either embedded empty enable enabled encountered encrypted encryption end endpoint
  engine ensure enough enum environment equal error errors exceed exceeded exceeds exception execution exist existing exists
  expected expired explicit export expression extraneous fail failed failing fails failure false field find first following for
  forbidden format found from function gateway get given got greater group groups handler has have health host how iam id
  identifier identity identity-based if image import imported in include incompatible incorrect initiated input instance
  insufficient integer internal into invalid is it its key keys kms lambda last layer least length less letter letters limit
  list load location log logs long longer lowercase malformed master match matching maximum may meet member memory message
  minimum missing mode model modified modify more most must name named names needs nested network new no non not now null number
  numbers object occurred of old on one only operation option or other out output outputs parameter parameters parse path
  pattern per perform period permission permissions permitted please policy port previous principal printable progress
  properties property provide provided provider provisioning queue quota range rate reached read reason received reference
  refused region regular rejected remove removed replace replacement request requested requesttoken require required
  requirements requires reserved resolve resolved resource resources response retry returned role roll rollback rolled rule
  rules running runtime s3 same satisfy sdk security see server service set settings short shorter should signal since size
  smaller some special specified specify stabilize stack start state statement status storage string subnet subnets
  subscription successfully such support supported symbols table tag tags taken target task template than that the their there
  these this time timed timeout to token too topic triggered true try type unable unauthorized unavailable unexpected unique
  unknown unsupported until up update updated updates updating upgrade uppercase url use used user uses using valid validate
  validation value values variable variables version via volume vpc wait was we weak were when where which while will with
  within without would wrong you your zone handlererrorcode accessdenied alreadyexists internalfailure invalidrequest notfound
  notstabilized resourceconflict servicelimitexceeded throttling`.split(/\s+/),
);

/** What providers add to a message, and which is never a user's value. */
const PROVIDERS_OWN = [
  /(?<=Status Code: )\d{3}/,
  /(?<=(?:Request ID|RequestToken): )[0-9a-f-]{36}/,
  /(?<=(?:Service|Error ?Code): )[\w.]+/,
  /(?<=perform: |allows the )[a-z0-9-]+:\w+/,
  /(?<=User: )arn:[\w-]+:(?:iam|sts)::\S+/,
  /\b(?:[A-Z][a-z]+)+Exception\b/,
  /\(s\)/,
  // Our own closing words: the call, its target and the status.
  /\([A-Z]\w+ (?:on \S+ )?in [\w/-]+, status \d{3}\)$/,
];

const PIECES = new RegExp(`(${PROVIDERS_OWN.map(({ source }) => source).join("|")})`);
const PUNCTUATED = /^(["'`([{<]*)(.*?)(["'`)\]}>.,;:]*)$/s;

/** The words of texts that anyone may read, such as a template, for `withKnownWordsOnly`. */
export function wordsIn(texts: string[]): Set<string> {
  const words = texts.flatMap((text) => text.split(/\s+/));
  return new Set(words.flatMap((word) => [word, PUNCTUATED.exec(word)?.[2] ?? ""]));
}

/** Masks each word of a reason that is neither common in such messages nor among `publicWords`. */
export function withKnownWordsOnly(reason: string, publicWords: ReadonlySet<string>): string {
  const maskWord = (word: string): string => {
    const [, opening = "", bare = "", closing = ""] = PUNCTUATED.exec(word) ?? [];
    const known = bare === "" || COMMON_WORDS.has(bare.toLowerCase()) || publicWords.has(bare);
    return known ? word : `${opening}${MASK}${closing}`;
  };
  // The provider's own pieces are the odd ones, since the pattern that splits at them is one group.
  const pieces = reason
    .split(PIECES)
    .map((piece, index) => (index % 2 === 1 ? piece : piece.replace(/\S+/g, maskWord)));
  return pieces.join("").replace(/\*{4}(?:\s+\*{4})+/g, MASK);
}
