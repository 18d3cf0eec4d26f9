// Named here so that a lazy import bundles these two and not the whole client.
export { GetObjectCommand, S3Client } from "@aws-sdk/client-s3";
