<?xml version="1.0" encoding="UTF-8"?>
<!--
  Describes the jar to Maven and Gradle. CMake builds the jar and puts this file inside it, so that
  `mvn install:install-file -Dfile=ndops.jar` is enough to depend on it.
-->
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.ndops</groupId>
  <artifactId>ndops</artifactId>
  <version>0.1.0</version>
  <packaging>jar</packaging>

  <name>ndops</name>
  <description>N-dimensional arrays, ops with libnd4j's names, gradients and graphs, with their native library.</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
      <comments>The bundled libraries have their own licences, in META-INF/licenses.</comments>
    </license>
  </licenses>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
</project>
